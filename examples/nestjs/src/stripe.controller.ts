import { BadRequestException, Controller, Headers, Post, RawBody } from '@nestjs/common';
import type { PoolClient } from 'pg';
import Stripe from 'stripe';
import { Database } from './database.js';

@Controller('webhooks/stripe')
export class StripeController {
  constructor(private readonly database: Database) {}

  // An error becomes a 500, and the inbox tries again.
  @Post()
  async receive(@RawBody() body: Buffer, @Headers() headers: Record<string, string>) {
    const event = verify(body, headers['stripe-signature']);
    await this.database.transaction(async (tx) => {
      const { rowCount: isNew } = await tx.query(
        'insert into deliveries values ($1, $2) on conflict do nothing',
        [headers['webhook-inbox-id'], headers['webhook-inbox-replay'] ?? 0],
      );
      if (!isNew) return;

      // Any event about a subscription can make the others stale, so every type is saved.
      if (event.type.startsWith('customer.subscription.') && !headers['webhook-inbox-stale']) {
        await saveSubscription(tx, event.data.object as Stripe.Subscription, event.created);
      } else if (event.type === 'invoice.paid') {
        await grantCredits(tx, event.data.object); // stale or not, it was paid
      }
    });
  }
}

function verify(body: Buffer, signature: string) {
  try {
    return Stripe.webhooks.constructEvent(body, signature, process.env.STRIPE_WEBHOOK_SECRET!);
  } catch (error) {
    throw new BadRequestException((error as Error).message);
  }
}

// as_of covers a newer event whose answer was lost, which the inbox cannot know
// that we have. Within one second, `incomplete` comes first and `canceled` last.
function saveSubscription(tx: PoolClient, subscription: Stripe.Subscription, asOf: number) {
  return tx.query(
    `insert into subscriptions as old values ($1, $2, $3, $4, $5)
     on conflict (id) do update set plan = $3, status = $4, as_of = $5
     where old.as_of < $5 or old.as_of = $5 and $4 <> 'incomplete' and old.status <> 'canceled'`,
    [subscription.id, subscription.customer, subscription.items.data[0].price.id, subscription.status, asOf],
  );
}

async function grantCredits(tx: PoolClient, invoice: Stripe.Invoice) {
  await tx.query('insert into credits values ($1, $2, $3) on conflict do nothing', [invoice.id, invoice.customer, invoice.amount_paid]);
  await tx.query('insert into receipts values ($1, $2) on conflict do nothing', [invoice.id, invoice.customer_email]);
}
