-- Revenue per hour, right under late updates and deletes: each change takes the order's
-- old image out of its old hour, and puts the new image into its new one.

-- The input. Leave this out where ingest makes the table.
CREATE TABLE IF NOT EXISTS orders (order_id BIGINT PRIMARY KEY, order_total DECIMAL(12,2), updated_at TIMESTAMP);

CREATE TABLE revenue_per_hour (hour TIMESTAMP PRIMARY KEY, orders BIGINT, revenue DECIMAL(18,2));

CREATE SCAN order_changes ON orders USING STREAM OPTIONS (net = true);
CREATE STREAM sum_revenue
MERGE INTO revenue_per_hour t
USING (
    SELECT date_trunc('hour', updated_at)::TIMESTAMP AS hour, sum(sign) AS orders, sum(sign * coalesce(order_total, 0)) AS revenue
    FROM (SELECT *, if(_change_type IN ('insert', 'update_postimage'), 1, -1) AS sign FROM order_changes)
    WHERE updated_at IS NOT NULL GROUP BY ALL
) s ON t.hour = s.hour
WHEN MATCHED AND t.orders + s.orders = 0 THEN DELETE
WHEN MATCHED THEN UPDATE SET orders = t.orders + s.orders, revenue = t.revenue + s.revenue
WHEN NOT MATCHED AND s.orders <> 0 THEN INSERT VALUES (s.hour, s.orders, s.revenue);
