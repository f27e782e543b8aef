create table notes (
    id bigint generated always as identity primary key,
    text text not null
);

-- The notes that NATS has not yet acknowledged.
create table outbox (
    id bigint primary key references notes
);
