const { Cashfree } = require('cashfree-pg');

// The constructor starts the SDK's error reporting, which a test has no use for.
exports.verify = ({ body, headers, secret }) =>
  Boolean(
    Cashfree.prototype.PGVerifyWebhookSignature.call({ XClientSecret: secret }, headers['x-webhook-signature'], body, headers['x-webhook-timestamp']),
  );
