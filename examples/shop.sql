-- A small shop for docs/tutorial.md. Run it in PostgreSQL: psql URL -f examples/shop.sql
CREATE TABLE customers (id int PRIMARY KEY, name text NOT NULL, city text);
CREATE TABLE orders (id int PRIMARY KEY, customer_id int, status text NOT NULL, total numeric(10,2));

INSERT INTO customers VALUES (1, 'Ada', 'London'), (2, 'Grace', 'New York'), (3, 'Edsger', 'Austin');
INSERT INTO orders VALUES (101, 1, 'paid', 30.00), (102, 2, 'paid', 12.50), (103, 2, 'placed', 45.00), (104, 3, 'placed', 8.00);
