const { Webhook } = require('svix');

exports.verify = ({ body, headers, secret }) => {
  new Webhook(secret).verify(body, headers);
  return true;
};

exports.sign = ({ body, headers, secret, now }) => ({
  headers: {
    'svix-timestamp': String(now),
    'svix-signature': new Webhook(secret).sign(headers['svix-id'], new Date(now * 1000), body),
  },
});
