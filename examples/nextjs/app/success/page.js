import { pool } from '../database.js';

// Anyone can open this URL, and a buyer who has paid may never do so. It grants
// nothing: it shows what the webhook route has recorded.
export default async function Success({ searchParams }) {
  const { session_id: session } = await searchParams;
  const { rows: [subscription] } = await pool.query(
    'select plan, status from checkouts join subscriptions s on s.id = subscription where checkouts.id = $1',
    [String(session)],
  );
  if (subscription && subscription.status !== 'incomplete') {
    return <p>{`Your subscription to ${subscription.plan} is ${subscription.status}.`}</p>;
  }
  return (
    <>
      <meta httpEquiv="refresh" content="2" />
      <p>Waiting for Stripe to confirm your payment.</p>
    </>
  );
}
