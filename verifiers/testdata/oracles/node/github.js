const sdk = import('@octokit/webhooks-methods');

exports.verify = async ({ body, headers, secret }) => (await sdk).verify(secret, body, headers['x-hub-signature-256']);

exports.sign = async ({ body, secret }) => ({ headers: { 'x-hub-signature-256': await (await sdk).sign(secret, body) } });
