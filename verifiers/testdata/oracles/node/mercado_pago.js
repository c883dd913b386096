const { WebhookSignatureValidator } = require('mercadopago');

exports.verify = ({ headers, secret, url }) => {
  WebhookSignatureValidator.validate({
    xSignature: headers['x-signature'],
    xRequestId: headers['x-request-id'],
    dataId: new URL(url).searchParams.get('data.id'),
    secret,
    toleranceSeconds: 300,
  });
  return true;
};
