-- Accounts that were busy yesterday though their balance is unchanged.
-- Two daily snapshots show no difference. The feed shows every change between them.

-- The input. Leave this out where ingest makes the table.
CREATE TABLE IF NOT EXISTS accounts (account_id BIGINT PRIMARY KEY, balance DECIMAL(12,2));

CREATE TABLE account_activity (
    account_id BIGINT,
    day        DATE,
    updates    BIGINT,
    net_change DECIMAL(18,2),
    PRIMARY KEY (account_id, day)
) PARTITIONED BY (day);

-- Not netted, since the changes that cancel out are the point. A day is that of the commit, in UTC.
CREATE SCAN account_changes ON accounts USING STREAM;
CREATE STREAM track_activity
MERGE INTO account_activity t
USING (
    SELECT account_id, _commit_timestamp::DATE AS day,
           count(*) FILTER (_change_type = 'update_postimage') AS updates,
           sum(coalesce(balance, 0) * if(_change_type = 'update_postimage', 1, -1)) AS net_change
    FROM account_changes WHERE _change_type LIKE 'update%' GROUP BY ALL
) s ON t.account_id = s.account_id AND t.day = s.day
WHEN MATCHED THEN UPDATE SET updates = t.updates + s.updates, net_change = t.net_change + s.net_change
WHEN NOT MATCHED THEN INSERT VALUES (s.account_id, s.day, s.updates, s.net_change);

-- The question. It reads one partition.
SELECT account_id, updates
FROM account_activity
WHERE day = current_date - 1 AND updates >= 10 AND net_change = 0
ORDER BY updates DESC, account_id;
