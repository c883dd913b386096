-- The tables of both example apps.

-- The deliveries that have been handled. A replay is a delivery of its own.
create table deliveries (
  inbox_id text,
  replay   integer,
  primary key (inbox_id, replay)
);

create table subscriptions (
  id       text primary key,
  customer text not null,
  plan     text not null,
  status   text not null,
  as_of    bigint not null -- `created` of the event that wrote the row
);

-- Money is keyed by its invoice, so that no replay can grant it twice.
create table credits (
  invoice  text primary key,
  customer text not null,
  amount   integer not null
);

-- The outbox. Mail cannot be rolled back, so it is sent after the commit.
create table receipts (
  invoice  text primary key,
  email    text,
  tried_at timestamptz,
  sent_at  timestamptz
);

-- For the Next.js success page, which is given only a Checkout session's id.
create table checkouts (
  id           text primary key,
  subscription text
);
