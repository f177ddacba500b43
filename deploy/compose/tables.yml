tables:
  orders:
    topics: [postgres.public.orders]
    partition: ["day(updated_at) as order_date"]
