const HmacValidator = require('@adyen/api-library/lib/src/utils/hmacValidator').default;

const validator = new HmacValidator();
const items = (notification) => notification.notificationItems.map((item) => item.NotificationRequestItem);

exports.verify = ({ body, secret }) => items(JSON.parse(body)).every((item) => validator.validateHMAC(item, secret));

exports.sign = ({ body, secret }) => {
  const notification = JSON.parse(body);
  for (const item of items(notification)) item.additionalData.hmacSignature = validator.calculateHmac(item, secret);
  return { headers: {}, body: JSON.stringify(notification) };
};
