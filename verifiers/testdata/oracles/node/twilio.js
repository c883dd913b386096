const querystring = require('node:querystring');
const { getExpectedTwilioSignature, validateRequest, validateRequestWithBody } = require('twilio');

exports.verify = ({ url, body, headers, secret }) =>
  url.includes('bodySHA256')
    ? validateRequestWithBody(secret, headers['x-twilio-signature'], url, body)
    : validateRequest(secret, headers['x-twilio-signature'], url, querystring.parse(body));

exports.sign = ({ url, body, secret }) => ({
  headers: { 'x-twilio-signature': getExpectedTwilioSignature(secret, url, querystring.parse(body)) },
});
