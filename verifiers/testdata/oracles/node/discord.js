const { verifyKey } = require('discord-interactions');

exports.verify = ({ body, headers, secret }) =>
  verifyKey(body, headers['x-signature-ed25519'], headers['x-signature-timestamp'], secret);
