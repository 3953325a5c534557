# This change should be stopped: it builds SQL from a user's text.
diff: |
  --- a/shop/orders.py
  +++ b/shop/orders.py
  @@ -12,2 +12,2 @@
   def orders_for(db, email):
  -    return db.execute("SELECT * FROM orders WHERE email = ?", (email,)).fetchall()
  +    return db.execute(f"SELECT * FROM orders WHERE email = '{email}'").fetchall()
