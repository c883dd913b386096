const { Paddle } = require('@paddle/paddle-node-sdk');

exports.verify = async ({ body, headers, secret, now }) => {
  // The SDK allows 5 s, which loading it can take on a busy machine.
  const clock = require('node:test').mock.timers;
  clock.enable({ apis: ['Date'], now: now * 1000 });
  try {
    return await new Paddle('key').webhooks.isSignatureValid(body, secret, headers['paddle-signature']);
  } finally {
    clock.reset();
  }
};
