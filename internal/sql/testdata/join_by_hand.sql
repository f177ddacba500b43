-- Two tables joined into a third, and that summed into a fourth.
-- A user who moves takes one from a city and adds one to another.

CREATE TABLE IF NOT EXISTS user_city_tbl (user_id BIGINT PRIMARY KEY, city VARCHAR);
CREATE TABLE IF NOT EXISTS user_name_tbl (user_id BIGINT PRIMARY KEY, name VARCHAR);

CREATE TABLE user_name_city_tbl (user_id BIGINT PRIMARY KEY, name VARCHAR, city VARCHAR);
CREATE TABLE city_population_tbl (city VARCHAR PRIMARY KEY, population BIGINT);

-- A join takes a stream for each input. Each joins a user's last change to the other table.
-- These scans are not netted: the other stream may have seen a value that came and went.
CREATE SCAN city_changes ON user_city_tbl USING STREAM;
CREATE STREAM join_cities
MERGE INTO user_name_city_tbl t
USING (
    SELECT c.user_id, n.name, c.city, c._change_type <> 'delete' AND n.user_id IS NOT NULL AS joined
    FROM city_changes c LEFT JOIN user_name_tbl n ON n.user_id = c.user_id
    WHERE c._change_type <> 'update_preimage'
    QUALIFY row_number() OVER (PARTITION BY c.user_id ORDER BY c._commit_version DESC, c._change_seq DESC) = 1
) s ON t.user_id = s.user_id
WHEN MATCHED AND NOT s.joined THEN DELETE
WHEN MATCHED THEN UPDATE SET name = s.name, city = s.city
WHEN NOT MATCHED AND s.joined THEN INSERT VALUES (s.user_id, s.name, s.city);

CREATE SCAN name_changes ON user_name_tbl USING STREAM;
CREATE STREAM join_names
MERGE INTO user_name_city_tbl t
USING (
    SELECT n.user_id, n.name, c.city, n._change_type <> 'delete' AND c.user_id IS NOT NULL AS joined
    FROM name_changes n LEFT JOIN user_city_tbl c ON c.user_id = n.user_id
    WHERE n._change_type <> 'update_preimage'
    QUALIFY row_number() OVER (PARTITION BY n.user_id ORDER BY n._commit_version DESC, n._change_seq DESC) = 1
) s ON t.user_id = s.user_id
WHEN MATCHED AND NOT s.joined THEN DELETE
WHEN MATCHED THEN UPDATE SET name = s.name, city = s.city
WHEN NOT MATCHED AND s.joined THEN INSERT VALUES (s.user_id, s.name, s.city);

-- A sum needs no other table: an image that leaves counts -1, and one that arrives +1.
CREATE SCAN moves ON user_name_city_tbl USING STREAM OPTIONS (net = true);
CREATE STREAM count_people
MERGE INTO city_population_tbl t
USING (
    SELECT city, sum(if(_change_type IN ('insert', 'update_postimage'), 1, -1)) AS n
    FROM moves WHERE city IS NOT NULL GROUP BY city
) s ON t.city = s.city
WHEN MATCHED AND t.population + s.n = 0 THEN DELETE
WHEN MATCHED THEN UPDATE SET population = t.population + s.n
WHEN NOT MATCHED AND s.n <> 0 THEN INSERT VALUES (s.city, s.n);
