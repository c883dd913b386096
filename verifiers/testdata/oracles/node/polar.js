const { webhooks } = require('@polar-sh/sdk/2026-10');
const legacy = require('polar-sdk-legacy/webhooks');

// A request has to pass both generations: 0.x knows only the older key rule.
exports.verify = async ({ body, headers, secret }) => {
  await webhooks.validateEvent(body, headers, secret);
  try {
    legacy.validateEvent(body, headers, secret);
  } catch (error) {
    // After the signature, 0.x wants every field of a real order.
    if (error.name !== 'SDKValidationError') throw error;
  }
  return true;
};
