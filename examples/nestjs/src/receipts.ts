import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, Logger, type OnApplicationBootstrap } from '@nestjs/common';
import { Database } from './database.js';

// Sends what the webhook route has put in the outbox.
@Injectable()
export class Receipts implements OnApplicationBootstrap {
  constructor(private readonly database: Database) {}

  onApplicationBootstrap() {
    void this.run();
  }

  private async run() {
    for (;;) {
      const sent = await this.sendOne().catch((error) => Logger.error(error));
      if (!sent) await sleep(1000);
    }
  }

  // Taking the least recently tried keeps one bad address from holding up the rest.
  private async sendOne() {
    const { rows: [receipt] } = await this.database.query<{ invoice: string; email: string }>(
      `update receipts set tried_at = now() where invoice = (
         select invoice from receipts where sent_at is null and email is not null
         order by tried_at nulls first limit 1 for update skip locked)
       returning invoice, email`,
    );
    if (!receipt) return false;
    await mail(receipt.email, `Your receipt for ${receipt.invoice}`, `receipt-${receipt.invoice}`);
    await this.database.query('update receipts set sent_at = now() where invoice = $1', [receipt.invoice]);
    return true;
  }
}

// A crash just after this, or a second instance, sends it again: the key lets
// the mail service drop the repeat.
async function mail(to: string, subject: string, key: string) {
  if (!process.env.MAIL_URL) return Logger.log(`To ${to}: ${subject}`);
  const answer = await fetch(process.env.MAIL_URL, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json', 'Idempotency-Key': key },
    body: JSON.stringify({ to, subject }),
    signal: AbortSignal.timeout(10_000),
  });
  if (!answer.ok) throw new Error(`the mail service answered ${answer.status}`);
}
