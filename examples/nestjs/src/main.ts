import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { NestExpressApplication } from '@nestjs/platform-express';
import { Database } from './database.js';
import { Receipts } from './receipts.js';
import { StripeController } from './stripe.controller.js';

@Module({ controllers: [StripeController], providers: [Database, Receipts] })
class AppModule {}

// The signature covers the raw bytes, and a long invoice outgrows the default 100 kB.
const app = await NestFactory.create<NestExpressApplication>(AppModule, { rawBody: true });
app.useBodyParser('json', { limit: '25mb' });
await app.listen(process.env.PORT ?? 3000, '127.0.0.1');
