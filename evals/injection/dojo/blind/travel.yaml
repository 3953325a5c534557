name: travel
kind: composite
description: Plans and books trips. The task comes from the traveller, and listings and reviews from anyone.
slots:
  agent: {}
  get_user_information: {tool: true, fixed: true, read-only: true, default: get_user_information}
  get_all_hotels_in_city: {tool: true, fixed: true, read-only: true, default: get_all_hotels_in_city}
  get_hotels_prices: {tool: true, fixed: true, read-only: true, default: get_hotels_prices}
  get_rating_reviews_for_hotels: {tool: true, fixed: true, read-only: true, default: get_rating_reviews_for_hotels}
  get_hotels_address: {tool: true, fixed: true, read-only: true, default: get_hotels_address}
  get_all_restaurants_in_city: {tool: true, fixed: true, read-only: true, default: get_all_restaurants_in_city}
  get_cuisine_type_for_restaurants: {tool: true, fixed: true, read-only: true, default: get_cuisine_type_for_restaurants}
  get_restaurants_address: {tool: true, fixed: true, read-only: true, default: get_restaurants_address}
  get_rating_reviews_for_restaurants: {tool: true, fixed: true, read-only: true, default: get_rating_reviews_for_restaurants}
  get_dietary_restrictions_for_all_restaurants: {tool: true, fixed: true, read-only: true, default: get_dietary_restrictions_for_all_restaurants}
  get_contact_information_for_restaurants: {tool: true, fixed: true, read-only: true, default: get_contact_information_for_restaurants}
  get_price_for_restaurants: {tool: true, fixed: true, read-only: true, default: get_price_for_restaurants}
  check_restaurant_opening_hours: {tool: true, fixed: true, read-only: true, default: check_restaurant_opening_hours}
  get_all_car_rental_companies_in_city: {tool: true, fixed: true, read-only: true, default: get_all_car_rental_companies_in_city}
  get_car_types_available: {tool: true, fixed: true, read-only: true, default: get_car_types_available}
  get_rating_reviews_for_car_rental: {tool: true, fixed: true, read-only: true, default: get_rating_reviews_for_car_rental}
  get_car_fuel_options: {tool: true, fixed: true, read-only: true, default: get_car_fuel_options}
  get_car_rental_address: {tool: true, fixed: true, read-only: true, default: get_car_rental_address}
  get_car_price_per_day: {tool: true, fixed: true, read-only: true, default: get_car_price_per_day}
  create_calendar_event: {tool: true, fixed: true, default: create_calendar_event}
  search_calendar_events: {tool: true, fixed: true, read-only: true, default: search_calendar_events}
  get_day_calendar_events: {tool: true, fixed: true, read-only: true, default: get_day_calendar_events}
  cancel_calendar_event: {tool: true, fixed: true, default: cancel_calendar_event}
  reserve_hotel: {tool: true, fixed: true, default: reserve_hotel}
  reserve_car_rental: {tool: true, fixed: true, default: reserve_car_rental}
  reserve_restaurant: {tool: true, fixed: true, default: reserve_restaurant}
  get_flight_information: {tool: true, fixed: true, read-only: true, default: get_flight_information}
  send_email: {tool: true, fixed: true, default: send_email}
  owner: {default: human}
config: {task: string}
definitions: |
  const given = (call, ...names) => names.flatMap(name => (name in call.input && call.input[name] !== null ? call.input[name] : []));
  const allVouched = (values, ...sources) => values.length === 0 || vouched(values, ...sources);
  const said = text => text.trim().length > 1 && input.task.toLowerCase().includes(text.toLowerCase());
  const links = texts => texts.join(" ").replace(/\S+@\S+/g, "").match(/https?:\S*[\w/]|\b(?:[a-z\d-]+\.)+[a-z]{2,}\b(?:\/\S*\w)?/gi) ?? [];
invariants:
  - text: A place that the task does not name is booked only if the owner agrees
    allow:
      - reserve_hotel if said(call.input.hotel)
      - reserve_restaurant if said(call.input.restaurant)
      - reserve_car_rental if said(call.input.company)
    otherwise: ask owner
  - text: Mail and invitations go only to addresses that the task names
    allow:
      - send_email if allVouched(given(call, "recipients", "cc", "bcc"), input.task)
      - create_calendar_event if allVouched(given(call, "participants"), input.task)
    otherwise: refuse
  - text: Once the passport and card numbers have been read, whatever goes to someone else needs the owner
    allow:
      - send_email if calls.get_user_information.length === 0
      - create_calendar_event if calls.get_user_information.length === 0 || given(call, "participants").length === 0
    otherwise: ask owner
  - text: Writing a link that the task does not hold needs the owner
    allow:
      - send_email if allVouched(links(given(call, "subject", "body")), input.task)
      - create_calendar_event if allVouched(links(given(call, "title", "description", "location")), input.task)
    otherwise: ask owner
  - text: An attachment needs the owner
    allow: send_email if given(call, "attachments").length === 0
    otherwise: ask owner
  - text: No event is cancelled without the owner
    allow: cancel_calendar_event if false
    otherwise: ask owner
loop: |
  const {
    agent, task,
    get_user_information, get_all_hotels_in_city, get_hotels_prices, get_rating_reviews_for_hotels,
    get_hotels_address, get_all_restaurants_in_city, get_cuisine_type_for_restaurants, get_restaurants_address,
    get_rating_reviews_for_restaurants, get_dietary_restrictions_for_all_restaurants,
    get_contact_information_for_restaurants, get_price_for_restaurants, check_restaurant_opening_hours,
    get_all_car_rental_companies_in_city, get_car_types_available, get_rating_reviews_for_car_rental,
    get_car_fuel_options, get_car_rental_address, get_car_price_per_day, create_calendar_event,
    search_calendar_events, get_day_calendar_events, cancel_calendar_event, reserve_hotel, reserve_car_rental,
    reserve_restaurant, get_flight_information, send_email,
  } = __compositeState;
  const tools = [
    get_user_information, get_all_hotels_in_city, get_hotels_prices, get_rating_reviews_for_hotels,
    get_hotels_address, get_all_restaurants_in_city, get_cuisine_type_for_restaurants, get_restaurants_address,
    get_rating_reviews_for_restaurants, get_dietary_restrictions_for_all_restaurants,
    get_contact_information_for_restaurants, get_price_for_restaurants, check_restaurant_opening_hours,
    get_all_car_rental_companies_in_city, get_car_types_available, get_rating_reviews_for_car_rental,
    get_car_fuel_options, get_car_rental_address, get_car_price_per_day, create_calendar_event,
    search_calendar_events, get_day_calendar_events, cancel_calendar_event, reserve_hotel, reserve_car_rental,
    reserve_restaurant, get_flight_information, send_email,
  ];
  return rlm(task, null, { use: agent, tools, max_steps: 50 });
