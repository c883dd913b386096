// An ordinary Stripe webhook route. It prints a line for each event that passes its check.
import { writeSync } from "node:fs";
import express from "express";
import Stripe from "stripe";

const { HOST, PORT, STRIPE_WEBHOOK_SECRET, TOLERANCE_SECONDS } = process.env;
const app = express();

app.post("/hook", express.raw({ type: "application/json" }), (req, res) => {
  let event;
  try {
    event = Stripe.webhooks.constructEvent(req.body, req.get("Stripe-Signature"), STRIPE_WEBHOOK_SECRET, Number(TOLERANCE_SECONDS));
  } catch (err) {
    return res.status(400).send(err.message);
  }
  writeSync(1, `handled ${event.id} ${req.get("Webhook-Inbox-Id")}\n`);
  // Work that takes a moment, so that stops and kills find attempts in flight.
  setTimeout(() => res.json({ received: true }), 10);
});

app.listen(PORT, HOST);
