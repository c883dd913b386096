const { Signature } = require('@hubspot/api-client');

const options = ({ method, url, body, secret }) => ({ method, url, requestBody: body, clientSecret: secret });

exports.verify = (call) => {
  const { headers } = call;
  const timestamp = Number(headers['x-hubspot-request-timestamp']);
  return Signature.isValid({ ...options(call), signatureVersion: 'v3', signature: headers['x-hubspot-signature-v3'], timestamp }) &&
    Signature.isValid({ ...options(call), signatureVersion: headers['x-hubspot-signature-version'], signature: headers['x-hubspot-signature'] });
};

exports.sign = (call) => {
  const timestamp = call.now * 1000;
  const signature = Signature.getSignature(call.method, 'v3', { ...options(call), timestamp });
  return { headers: { 'x-hubspot-signature-v3': signature, 'x-hubspot-request-timestamp': String(timestamp) } };
};
