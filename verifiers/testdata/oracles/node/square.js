const { WebhooksHelper } = require('square');

exports.verify = ({ body, headers, secret, url }) =>
  WebhooksHelper.verifySignature({
    requestBody: body,
    signatureHeader: headers['x-square-hmacsha256-signature'],
    signatureKey: secret,
    notificationUrl: url,
  });
