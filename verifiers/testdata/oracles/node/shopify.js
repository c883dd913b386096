require('@shopify/shopify-api/adapters/node');
const { shopifyApi, ApiVersion, LogSeverity } = require('@shopify/shopify-api');

exports.verify = async ({ body, headers, method, url, secret }) => {
  const shopify = shopifyApi({
    apiKey: 'key',
    apiSecretKey: secret,
    apiVersion: ApiVersion.January26,
    hostName: 'example.com',
    isEmbeddedApp: false,
    logger: { level: LogSeverity.Error },
  });
  return (await shopify.webhooks.validate({ rawBody: body, rawRequest: { headers, method, url } })).valid;
};
