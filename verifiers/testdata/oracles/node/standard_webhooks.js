const { Webhook, WebhookAsymmetric, WebhookAsymmetricSigner } = require('standardwebhooks');

// With a key pair, the call's URL stands for the endpoint's id.
const endpointId = (url) => new URL(url).pathname.slice(1);

exports.verify = ({ body, headers, secret, url }) => {
  const webhook = secret.startsWith('whpk_') ? new WebhookAsymmetric(endpointId(url), [secret]) : new Webhook(secret);
  if (headers['webhook-challenge']) {
    webhook.verifyEndpointVerificationResponse(headers['webhook-challenge'], headers['webhook-challenge-response']);
  } else {
    webhook.verify(body, headers);
  }
  return true;
};

exports.sign = ({ body, headers, secret, now, url }) => {
  const message = [headers['webhook-id'], new Date(now * 1000), body];
  const signature = secret.startsWith('whsk_')
    ? new WebhookAsymmetricSigner(secret).sign(endpointId(url), ...message)
    : new Webhook(secret).sign(...message);
  return { headers: { 'webhook-timestamp': String(now), 'webhook-signature': signature } };
};
