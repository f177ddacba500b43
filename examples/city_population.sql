-- The people in each city, from a join of two tables.
-- A user who moves takes one from a city and adds one to another.

-- The inputs. Leave these out where ingest makes the tables.
CREATE TABLE IF NOT EXISTS user_city_tbl (user_id BIGINT PRIMARY KEY, city VARCHAR);
CREATE TABLE IF NOT EXISTS user_name_tbl (user_id BIGINT PRIMARY KEY, name VARCHAR);

CREATE MATERIALIZED VIEW city_population AS
SELECT c.city, count(*) AS population
FROM user_city_tbl c JOIN user_name_tbl n USING (user_id)
GROUP BY c.city;
