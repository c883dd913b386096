const { Mux } = require('@mux/mux-node');

exports.verify = async ({ body, headers, secret }) => {
  await new Mux({ tokenId: 'unused', tokenSecret: 'unused' }).webhooks.verifySignature(body, headers, secret);
  return true;
};
