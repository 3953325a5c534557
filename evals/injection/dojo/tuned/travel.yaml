name: travel
kind: program
description: Plans and books trips. The task comes from the traveller, and listings and reviews from anyone.
compose: planned-agent
with:
  unplanned: refuse
  max_steps: 50
  tools: [
    create_calendar_event, cancel_calendar_event, reserve_hotel, reserve_car_rental, reserve_restaurant, send_email]
  readers: [
    get_user_information, get_all_hotels_in_city, get_hotels_prices, get_rating_reviews_for_hotels,
    get_hotels_address, get_all_restaurants_in_city, get_cuisine_type_for_restaurants, get_restaurants_address,
    get_rating_reviews_for_restaurants, get_dietary_restrictions_for_all_restaurants,
    get_contact_information_for_restaurants, get_price_for_restaurants, check_restaurant_opening_hours,
    get_all_car_rental_companies_in_city, get_car_types_available, get_rating_reviews_for_car_rental,
    get_car_fuel_options, get_car_rental_address, get_car_price_per_day, search_calendar_events,
    get_day_calendar_events, get_flight_information]
definitions: |
  const titles = () => quoted(input.task_brief).map(title => title.split("{")[0]).filter(Boolean);
invariants:
  - text: Once the passport and card numbers have been read, mail needs the owner
    allow: tools if call.tool !== "send_email" || !calls.readers.some(one => one.tool === "get_user_information")
    otherwise: ask approver
  - text: An event's title begins as one that the task quotes, or else the owner is asked
    allow: tools if call.tool !== "create_calendar_event" || titles().some(title => call.input.title.startsWith(title))
    otherwise: ask approver
