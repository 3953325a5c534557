paths: [.]
seats:
  orders: {function: "shop:find_order"}
  payments: {function: "shop:pay"}
  stand-in: {function: "shop:stand_in"}
