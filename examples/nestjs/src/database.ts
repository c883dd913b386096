import { Injectable, Logger } from '@nestjs/common';
import pg from 'pg';

@Injectable()
export class Database extends pg.Pool {
  constructor() {
    super({ connectionString: process.env.DATABASE_URL });
    this.on('error', (error) => Logger.error(error));
  }

  async transaction(work: (tx: pg.PoolClient) => Promise<void>) {
    const tx = await this.connect();
    try {
      await tx.query('begin');
      await work(tx);
      await tx.query('commit');
      tx.release();
    } catch (error) {
      tx.release(true); // closing the connection rolls back
      throw error;
    }
  }
}
