-- A pgbench script: each run places an order, moves a recent one along, and now and then deletes one.
\set back random(1, 100)
\set cents random(500, 20000)
INSERT INTO orders (customer_id, order_total, status, updated_at)
VALUES (:back, :cents / 100.0, 'new', localtimestamp) RETURNING order_id AS newest \gset
UPDATE orders SET status = CASE status WHEN 'new' THEN 'paid' ELSE 'shipped' END, updated_at = localtimestamp
WHERE order_id = :newest - :back AND status <> 'shipped';
DELETE FROM orders WHERE order_id = :newest - 2 * :back AND status = 'new';
