tables:
  orders:
    topics: [postgres.public.orders]
    partition: ["day(updated_at) as order_date"]
  # The same table of the database, read by cdc-sync with no Kafka.
  orders_synced:
    topics: [public.orders]
