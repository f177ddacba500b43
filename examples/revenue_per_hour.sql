-- Revenue per hour. A late update or delete corrects the hours that it touches.

-- The input. Leave this out where ingest makes the table.
CREATE TABLE IF NOT EXISTS orders (order_id BIGINT PRIMARY KEY, order_total DECIMAL(12,2), updated_at TIMESTAMP);

CREATE MATERIALIZED VIEW revenue_per_hour AS
SELECT window_start AS hour, count(*) AS orders, sum(order_total) AS revenue
FROM tumble(orders, updated_at, INTERVAL 1 HOUR)
GROUP BY hour;
