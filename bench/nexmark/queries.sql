-- q0: every bid
SELECT auction, bidder, price, placed_at, extra FROM bid;

-- q1: prices in euros
SELECT auction, bidder, price * 0.908 AS euros, placed_at, extra FROM bid;

-- q2: bids on a few auctions
SELECT auction, price FROM bid WHERE auction % 123 = 0;

-- q3: sellers of one category in three states
SELECT p.name, p.city, p.state, a.id AS auction
FROM person p JOIN auction a ON a.seller = p.id
WHERE p.state IN ('OR', 'ID', 'CA') AND a.category = 10;

-- q4: average winning price by category
WITH sold AS (
  SELECT a.id, a.category, max(b.price) AS price
  FROM auction a JOIN bid b ON b.auction = a.id AND b.placed_at BETWEEN a.opened_at AND a.expires_at
  GROUP BY ALL)
SELECT category, avg(price) AS average FROM sold GROUP BY ALL;

-- q5: auctions with the most bids in a sliding window
WITH counted AS (
  SELECT window_start, auction, count(*) AS bids
  FROM hop(bid, placed_at, INTERVAL 2 SECOND, INTERVAL 10 SECOND) GROUP BY ALL)
SELECT * FROM counted QUALIFY bids = max(bids) OVER (PARTITION BY window_start);

-- q6: each seller's average over the last ten sales
WITH sold AS (
  SELECT a.id, a.seller, a.expires_at, max(b.price) AS price
  FROM auction a JOIN bid b ON b.auction = a.id AND b.placed_at BETWEEN a.opened_at AND a.expires_at
  GROUP BY ALL)
SELECT seller, id AS auction, avg(price) OVER (PARTITION BY seller ORDER BY expires_at, id ROWS 9 PRECEDING) AS average FROM sold;

-- q7: highest bids of each window
SELECT window_start, auction, bidder, price, placed_at, extra
FROM tumble(bid, placed_at, INTERVAL 10 SECOND)
QUALIFY price = max(price) OVER (PARTITION BY window_start);

-- q8: people who sell in the window in which they joined
SELECT DISTINCT p.id, p.name, p.window_start
FROM tumble(person, joined_at, INTERVAL 10 SECOND) p
JOIN tumble(auction, opened_at, INTERVAL 10 SECOND) a ON a.seller = p.id AND a.window_start = p.window_start;

-- q9: each auction with its winning bid
SELECT a.*, b.bidder, b.price, b.placed_at, b.extra AS bid_extra
FROM auction a JOIN bid b ON b.auction = a.id AND b.placed_at BETWEEN a.opened_at AND a.expires_at
QUALIFY row_number() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.placed_at, b.id) = 1;

-- q10: bids with their day and minute
SELECT auction, bidder, price, placed_at, extra, strftime(placed_at, '%Y-%m-%d') AS day, strftime(placed_at, '%H:%M') AS minute FROM bid;

-- q11: bids in each session
SELECT bidder, window_start, window_end, count(*) AS bids
FROM session(bid, placed_at, INTERVAL 10 SECOND, by := bidder) GROUP BY ALL;

-- q13: bids joined to a fixed table
SELECT b.auction, b.bidder, b.price, b.placed_at, l.label FROM bid b JOIN label l ON l.id = b.auction % 10000;

-- q14: calculations on high bids
SELECT auction, bidder, price * 0.908 AS euros, placed_at, extra,
  CASE WHEN hour(placed_at) BETWEEN 8 AND 18 THEN 'day' WHEN hour(placed_at) IN (7, 19) THEN 'twilight' ELSE 'night' END AS time_of_day,
  length(extra) - length(replace(extra, 'c', '')) AS letters_c
FROM bid WHERE price * 0.908 > 1000000 AND price * 0.908 < 50000000;

-- q15: bids, bidders and auctions by day and band of price
SELECT placed_at::DATE AS day,
  count(*) AS bids, count(DISTINCT bidder) AS bidders, count(DISTINCT auction) AS auctions,
  count(*) FILTER (price < 10000) AS low_bids,
  count(DISTINCT bidder) FILTER (price < 10000) AS low_bidders,
  count(DISTINCT auction) FILTER (price < 10000) AS low_auctions,
  count(*) FILTER (price BETWEEN 10000 AND 999999) AS middle_bids,
  count(DISTINCT bidder) FILTER (price BETWEEN 10000 AND 999999) AS middle_bidders,
  count(DISTINCT auction) FILTER (price BETWEEN 10000 AND 999999) AS middle_auctions,
  count(*) FILTER (price > 999999) AS high_bids,
  count(DISTINCT bidder) FILTER (price > 999999) AS high_bidders,
  count(DISTINCT auction) FILTER (price > 999999) AS high_auctions
FROM bid GROUP BY ALL;

-- q16: the same by channel
SELECT channel, placed_at::DATE AS day, max(strftime(placed_at, '%H:%M')) AS last_minute,
  count(*) AS bids, count(DISTINCT bidder) AS bidders, count(DISTINCT auction) AS auctions,
  count(*) FILTER (price < 10000) AS low_bids,
  count(DISTINCT bidder) FILTER (price < 10000) AS low_bidders,
  count(DISTINCT auction) FILTER (price < 10000) AS low_auctions,
  count(*) FILTER (price BETWEEN 10000 AND 999999) AS middle_bids,
  count(DISTINCT bidder) FILTER (price BETWEEN 10000 AND 999999) AS middle_bidders,
  count(DISTINCT auction) FILTER (price BETWEEN 10000 AND 999999) AS middle_auctions,
  count(*) FILTER (price > 999999) AS high_bids,
  count(DISTINCT bidder) FILTER (price > 999999) AS high_bidders,
  count(DISTINCT auction) FILTER (price > 999999) AS high_auctions
FROM bid GROUP BY ALL;

-- q17: prices by auction and day
SELECT auction, placed_at::DATE AS day, count(*) AS bids,
  count(*) FILTER (price < 10000) AS low_bids,
  count(*) FILTER (price BETWEEN 10000 AND 999999) AS middle_bids,
  count(*) FILTER (price > 999999) AS high_bids,
  min(price) AS lowest, max(price) AS highest, avg(price) AS average, sum(price) AS total
FROM bid GROUP BY ALL;

-- q18: each bidder's last bid on each auction
SELECT * FROM bid QUALIFY row_number() OVER (PARTITION BY bidder, auction ORDER BY placed_at DESC, id DESC) = 1;

-- q19: each auction's ten highest bids
SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, id) AS place FROM bid QUALIFY place <= 10;

-- q20: bids with their auctions, in one category
SELECT b.*, a.item, a.description, a.initial_bid, a.reserve, a.opened_at, a.expires_at, a.seller, a.category, a.extra AS auction_extra
FROM bid b JOIN auction a ON a.id = b.auction WHERE a.category = 10;

-- q21: bids with the id of their channel
WITH identified AS (
  SELECT auction, bidder, price, channel,
    CASE lower(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
      ELSE regexp_extract(url, '[?&]channel_id=(\d+)', 1) END AS channel_id
  FROM bid)
SELECT * FROM identified WHERE channel_id <> '';

-- q22: the folders in each bid's URL
SELECT auction, bidder, price, channel,
  split_part(url, '/', 4) AS folder_1, split_part(url, '/', 5) AS folder_2, split_part(url, '/', 6) AS folder_3
FROM bid;
