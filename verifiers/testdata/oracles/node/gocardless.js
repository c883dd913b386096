const webhooks = require('gocardless-nodejs/webhooks');

exports.verify = ({ body, headers, secret }) => webhooks.parse(body, secret, headers['webhook-signature']).length > 0;
