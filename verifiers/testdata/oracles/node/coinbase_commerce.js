const { Webhook } = require('coinbase-commerce-node');

exports.verify = ({ body, headers, secret }) => Boolean(Webhook.verifyEventBody(body, headers['x-cc-webhook-signature'], secret));

exports.sign = ({ body, secret }) => ({ headers: { 'x-cc-webhook-signature': Webhook.computeSignature(body, secret) } });
