import Stripe from 'stripe';
import { transaction } from '../../database.js';

// An error becomes a 500, and the inbox tries again.
export async function POST(request) {
  const header = (name) => request.headers.get(name);
  let event;
  try {
    event = Stripe.webhooks.constructEvent(await request.text(), header('stripe-signature'), process.env.STRIPE_WEBHOOK_SECRET);
  } catch (error) {
    return new Response(error.message, { status: 400 });
  }
  const { type, created, data: { object } } = event;

  await transaction(async (query) => {
    const delivery = await query('insert into deliveries values ($1, $2) on conflict do nothing',
      header('webhook-inbox-id'), header('webhook-inbox-replay') ?? 0);
    if (!delivery.rowCount) return;

    if (type.startsWith('customer.subscription.') && !header('webhook-inbox-stale')) {
      // as_of covers a newer event whose answer was lost, which the inbox cannot know
      // that we have. Within one second, `incomplete` comes first and `canceled` last.
      await query(`insert into subscriptions as old values ($1, $2, $3, $4, $5)
        on conflict (id) do update set plan = $3, status = $4, as_of = $5
        where old.as_of < $5 or old.as_of = $5 and $4 <> 'incomplete' and old.status <> 'canceled'`,
      object.id, object.customer, object.items.data[0].price.id, object.status, created);
    } else if (type === 'invoice.paid') { // stale or not, it was paid
      await query('insert into credits values ($1, $2, $3) on conflict do nothing', object.id, object.customer, object.amount_paid);
      await query('insert into receipts values ($1, $2) on conflict do nothing', object.id, object.customer_email);
    } else if (type === 'checkout.session.completed') {
      await query('insert into checkouts values ($1, $2) on conflict do nothing', object.id, object.subscription);
    }
  });
  return new Response(null, { status: 204 });
}
