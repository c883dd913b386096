const { AwsLambdaReceiver } = require('@zoom/rivet/meetings');

// The check is private to the SDK's receivers, and this one needs no socket.
exports.verify = async ({ body, headers, secret }) => {
  const receiver = new AwsLambdaReceiver({ webhooksSecretToken: secret });
  receiver.init({ eventEmitter: { emit() {} } });
  return (await receiver.start()({ body, headers }, {})).statusCode === 200;
};
