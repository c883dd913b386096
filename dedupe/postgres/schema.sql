create table webhook_inbox.schema_version (version integer not null);

-- The record is the event, as dedupe/codec writes it. The other columns repeat
-- what queries need of it. Times are Unix nanoseconds, and states are numbered
-- as in package event: 1 pending, 2 delivered, 3 dead, 4 skipped.
create table webhook_inbox.events (
	seq         bigint primary key,
	-- A random number that each write replaces.
	stamp       bigint not null,
	received_at bigint not null,
	-- When the event became pending, or when it finished.
	since       bigint not null,
	due         bigint not null,
	-- The bytes of the record and of the request, before compression.
	size        bigint not null,
	id          uuid not null unique,
	state       smallint not null,
	has_request boolean not null,
	inbox       text collate "C" not null,
	entity      bytea not null,
	tenant      bytea not null,
	record      bytea not null
) with (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 10000);

create sequence webhook_inbox.events_seq owned by webhook_inbox.events.seq;
create index events_by_state on webhook_inbox.events (state, inbox, seq);
create index events_pending on webhook_inbox.events (inbox, since) where state = 1;
create index events_finished on webhook_inbox.events (has_request, since) where state in (2, 4);

-- Requests are apart, so that they are written once. They come compressed with
-- S2: the server's own compression would cost it more than all else that it does.
create table webhook_inbox.requests (
	seq     bigint primary key,
	request bytea not null
) with (toast_tuple_target = 8160);
alter table webhook_inbox.requests alter request set storage external;

-- Objects and tokens are digests that include the inbox. Seq is the event with
-- which the row expires.
create table webhook_inbox.versions (
	object  uuid not null,
	version bigint not null,
	seq     bigint not null,
	deleted boolean not null,
	type    bytea not null,
	primary key (object, type)
);

create table webhook_inbox.nonces (
	token uuid primary key,
	body  uuid not null,
	seq   bigint not null
);

create table webhook_inbox.tallies (
	inbox  text collate "C" not null,
	state  smallint not null,
	events bigint not null,
	bytes  bigint not null,
	primary key (inbox, state)
) with (fillfactor = 20);

-- An epoch is a random number that names one lease. An owner without an epoch
-- has been offered the inbox, and has until expires_at to take it.
create table webhook_inbox.inboxes (
	name       text collate "C" primary key,
	paused     boolean not null default false,
	owner      bigint,
	epoch      bigint,
	expires_at timestamptz not null default '-infinity'
) with (fillfactor = 20);

-- What an owner has yet to hear. A row commits with the write that it tells of,
-- and stays until the owner has acted on it.
create table webhook_inbox.news (
	epoch            bigint not null,
	stamp            bigint not null,
	seqs             bigint[] not null default '{}',
	versions_changed boolean not null default false,
	from_other_node  boolean not null default false,
	primary key (epoch, stamp)
);
create index news_from_other_nodes on webhook_inbox.news (epoch) where from_other_node;

-- Waiting maps each inbox that a node would take to the nanoseconds since the
-- node gave it up for want of an app, or to zero.
create table webhook_inbox.nodes (
	node    bigint primary key,
	seen_at timestamptz not null,
	waiting jsonb not null
) with (fillfactor = 20);

create table webhook_inbox.notes (
	name  bytea primary key,
	value bytea not null
);

-- Takes the locks that put an inbox's writes and changes of owner in one order.
create function webhook_inbox.lock_inboxes(names text[]) returns void language plpgsql as $$
begin
	perform pg_advisory_xact_lock(hashtext('webhook_inbox'), hash)
	from (select distinct hashtext(name) as hash from unnest(names) name order by 1) ordered;
end $$;

-- Plans are made once a connection, perhaps while the tables are empty, so they
-- are held to the indexes.
create function webhook_inbox.versions_of(objects uuid[]) returns setof webhook_inbox.versions
language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
begin
	return query select * from webhook_inbox.versions where object = any (objects);
end $$;

-- Writes events, each only if it is as the caller last saw it. The arrays up to
-- announced have an item for each event. Those that end in _of are positions in them.
create function webhook_inbox.write_events(
	writer bigint, new_stamp bigint, all_or_none boolean, inbox_names text[],
	-- An old seq of zero is a new event, and a state of zero removes one. An
	-- epoch other than zero is a lease that must still hold.
	old_seqs bigint[], old_stamps bigint[], old_states smallint[], old_sizes bigint[], epochs bigint[],
	ids uuid[], inboxes text[], entities bytea[], tenants bytea[], received_ats bigint[],
	states smallint[], sinces bigint[], dues bigint[], sizes bigint[], has_requests boolean[],
	record_ats integer[], record_sizes integer[], announced boolean[],
	request_of bigint[], request_ats integer[], request_sizes integer[], dropped_request_of bigint[],
	-- The nonces and versions of a removed event are removed, the others added.
	nonce_of bigint[], nonce_tokens uuid[], nonce_bodies uuid[],
	version_of bigint[], version_objects uuid[], version_types bytea[], version_numbers bigint[], version_deleted boolean[],
	-- Records and requests, which as arrays would be copied several times more.
	packed bytea,
	-- The seq of each event, or zero if it was not written.
	out written bigint[],
	-- Whether other nodes have written events that an owner may not know of yet.
	out behind boolean
)
language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
set enable_hashjoin = off set enable_mergejoin = off set jit = off
as $$
declare
	held bigint[];
	owners bigint[];
	refused bigint[] := '{}';
begin
	perform webhook_inbox.lock_inboxes(inbox_names);

	select coalesce(array_agg(i.epoch), '{}'), array_agg(i.owner) filter (where i.owner <> writer),
		coalesce(bool_or((select true from webhook_inbox.news n where n.epoch = i.epoch and n.from_other_node limit 1)), false)
	into held, owners, behind
	from webhook_inbox.inboxes i where i.name = any (inbox_names) and i.epoch is not null;

	-- Subscripts cost far less than unnest, which copies each array into rows.
	if cardinality(nonce_of) > 0 then
		refused := array(
			select nonce_of[i] from generate_subscripts(nonce_of, 1) i
			where states[nonce_of[i]] <> 0 and (select true from webhook_inbox.nonces where token = nonce_tokens[i]));
	end if;

	written := array(
		select case
			when n = any (refused) or (epochs[n] <> 0 and epochs[n] <> all (held)) then 0
			when old_seqs[n] <> 0 then coalesce((select seq from webhook_inbox.events where seq = old_seqs[n] and stamp = old_stamps[n]), 0)
			when (select true from webhook_inbox.events where id = ids[n]) then 0
			else nextval('webhook_inbox.events_seq')
		end
		from generate_subscripts(ids, 1) n);

	if 0 = all (written) or (all_or_none and 0 = any (written)) then
		written := array_fill(0, array[cardinality(written)]);
		return;
	end if;

	if 0 = any (old_seqs) then
		insert into webhook_inbox.events (seq, stamp, received_at, since, due, size, id, state, has_request, inbox, entity, tenant, record)
		select written[n], new_stamp, received_ats[n], sinces[n], dues[n], sizes[n], ids[n], states[n], has_requests[n],
			inboxes[n], entities[n], tenants[n], substr(packed, record_ats[n], record_sizes[n])
		from generate_subscripts(ids, 1) n where written[n] <> 0 and old_seqs[n] = 0;

		insert into webhook_inbox.requests (seq, request)
		select written[request_of[i]], substr(packed, request_ats[i], request_sizes[i])
		from generate_subscripts(request_of, 1) i where written[request_of[i]] <> 0;
	end if;

	if 0 <> any (old_seqs) then
		update webhook_inbox.events
		set stamp = new_stamp, since = sinces[n], due = dues[n], size = sizes[n], state = states[n], has_request = has_requests[n],
			record = substr(packed, record_ats[n], record_sizes[n])
		from generate_subscripts(ids, 1) n where seq = written[n] and old_seqs[n] <> 0 and states[n] <> 0;
	end if;

	if cardinality(dropped_request_of) > 0 then
		delete from webhook_inbox.requests using unnest(dropped_request_of) n where seq = written[n];
	end if;

	if 0 = any (states) then
		delete from webhook_inbox.events using generate_subscripts(ids, 1) n where seq = written[n] and states[n] = 0;
		delete from webhook_inbox.nonces using generate_subscripts(nonce_of, 1) i
		where token = nonce_tokens[i] and seq = written[nonce_of[i]] and states[nonce_of[i]] = 0;
		delete from webhook_inbox.versions using generate_subscripts(version_of, 1) i
		where object = version_objects[i] and seq = written[version_of[i]] and states[version_of[i]] = 0;
	end if;

	if cardinality(nonce_of) > 0 then
		insert into webhook_inbox.nonces (token, body, seq)
		select nonce_tokens[i], nonce_bodies[i], written[nonce_of[i]]
		from generate_subscripts(nonce_of, 1) i where written[nonce_of[i]] <> 0 and states[nonce_of[i]] <> 0;
	end if;

	if cardinality(version_of) > 0 then
		insert into webhook_inbox.versions as v (object, type, version, deleted, seq)
		select distinct on (1, 2) version_objects[i], version_types[i], version_numbers[i], version_deleted[i], written[version_of[i]]
		from generate_subscripts(version_of, 1) i where written[version_of[i]] <> 0 and states[version_of[i]] <> 0
		order by 1, 2, 3 desc
		on conflict (object, type) do update set version = excluded.version, deleted = excluded.deleted, seq = excluded.seq
		where excluded.version >= v.version;
	end if;

	insert into webhook_inbox.tallies as t (inbox, state, events, bytes)
	select d.inbox collate "C", d.state, sum(d.events), sum(d.bytes) from (
		select inboxes[n], states[n], 1, sizes[n] from generate_subscripts(ids, 1) n where written[n] <> 0 and states[n] <> 0
		union all
		select inboxes[n], old_states[n], -1, -old_sizes[n] from generate_subscripts(ids, 1) n where written[n] <> 0 and old_seqs[n] <> 0
	) d (inbox, state, events, bytes)
	group by 1, 2
	on conflict (inbox, state) do update set events = t.events + excluded.events, bytes = t.bytes + excluded.bytes;

	if cardinality(held) > 0 and true = any (announced) then
		insert into webhook_inbox.news (epoch, stamp, seqs, versions_changed, from_other_node)
		select i.epoch, new_stamp, c.seqs, c.versions_changed, i.owner <> writer from (
			select inboxes[n] collate "C" as inbox, array_agg(written[n]) as seqs, bool_or(n = any (version_of)) as versions_changed
			from generate_subscripts(ids, 1) n where written[n] <> 0 and announced[n] group by 1
		) c join webhook_inbox.inboxes i on i.name = c.inbox
		where i.epoch is not null;

		if owners is not null then
			perform pg_notify('webhook_inbox', owner::text) from unnest(owners) owner;
		end if;
	end if;
end $$;
