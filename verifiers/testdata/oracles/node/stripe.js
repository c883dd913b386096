const { webhooks } = require('stripe');

exports.verify = ({ body, headers, secret }) => Boolean(webhooks.constructEvent(body, headers['stripe-signature'], secret));

exports.sign = ({ body, secret, now }) => ({
  headers: { 'stripe-signature': webhooks.generateTestHeaderString({ payload: body, secret, timestamp: now }) },
});
