exports.verify = async ({ body, headers, secret }) => {
  const { LinearWebhookClient } = await import('@linear/sdk/webhooks');
  return new LinearWebhookClient(secret).verify(Buffer.from(body), headers['linear-signature']);
};
