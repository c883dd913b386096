const { basicAuthValidator } = require('chargebee');

exports.verify = async ({ headers, secret }) => {
  await basicAuthValidator((user, password) => `${user}:${password}` === secret)(headers);
  return true;
};
