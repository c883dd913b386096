const { EventWebhook, EventWebhookHeader } = require('@sendgrid/eventwebhook');

exports.verify = ({ body, headers, secret }) => {
  const sdk = new EventWebhook();
  const header = (name) => headers[name.toLowerCase()];
  return sdk.verifySignature(
    sdk.convertPublicKeyToECDSA(secret), body, header(EventWebhookHeader.SIGNATURE()), header(EventWebhookHeader.TIMESTAMP()));
};
