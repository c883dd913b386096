const { signWebhookPayload, verifyWebhookSignature } = require('@notionhq/client');

exports.verify = ({ body, headers, secret }) =>
  verifyWebhookSignature({ body, signature: headers['x-notion-signature'], verificationToken: secret });

exports.sign = async ({ body, secret }) => ({
  headers: { 'x-notion-signature': await signWebhookPayload({ body, verificationToken: secret }) },
});
