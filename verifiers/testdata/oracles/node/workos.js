const { WorkOS } = require('@workos-inc/node');

const { webhooks } = new WorkOS('sk_test_unused');

exports.verify = async ({ body, headers, secret }) =>
  Boolean(await webhooks.constructEvent({ payload: JSON.parse(body), sigHeader: headers['workos-signature'], secret }));

exports.sign = async ({ body, secret, now }) => ({
  headers: { 'workos-signature': `t=${now * 1000}, v1=${await webhooks.computeSignature(now * 1000, JSON.parse(body), secret)}` },
});
