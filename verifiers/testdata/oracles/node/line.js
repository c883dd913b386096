exports.verify = async ({ body, headers, secret }) => {
  const { validateSignature } = await import('@line/bot-sdk');
  return validateSignature(body, secret, headers['x-line-signature']);
};
