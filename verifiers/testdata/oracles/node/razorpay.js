const Razorpay = require('razorpay');

exports.verify = ({ body, headers, secret }) => Razorpay.validateWebhookSignature(body, headers['x-razorpay-signature'], secret);
