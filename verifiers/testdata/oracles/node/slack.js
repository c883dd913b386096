const { verifySlackRequest } = require('@slack/bolt');

exports.verify = ({ body, headers, secret }) => {
  const timestamp = Number(headers['x-slack-request-timestamp']);
  verifySlackRequest({ signingSecret: secret, body, headers: { ...headers, 'x-slack-request-timestamp': timestamp } });
  return true;
};
