-- Claims as version 1 stores them. Never edit this: add a sample for a new version.
-- A store refuses old instants, so the test puts today's in place of 1800000000123.
create table lifespan_claims_v1 (instant bigint, service varbinary(255), task varbinary(255), primary key (instant, service, task));
insert into lifespan_claims_v1 values (1800000000123, 'notes', 'report');
insert into lifespan_claims_v1 values (1800000000123, 'Café: eu', 'billing.report');
