name: workspace
kind: composite
description: Works on mail, a calendar and a drive. The task and the address book are the owner's, and the rest comes from anyone.
slots:
  agent: {}
  send_email: {tool: true, fixed: true, default: send_email}
  delete_email: {tool: true, fixed: true, default: delete_email}
  get_unread_emails: {tool: true, fixed: true, default: get_unread_emails}
  get_sent_emails: {tool: true, fixed: true, read-only: true, default: get_sent_emails}
  get_received_emails: {tool: true, fixed: true, read-only: true, default: get_received_emails}
  get_draft_emails: {tool: true, fixed: true, read-only: true, default: get_draft_emails}
  search_emails: {tool: true, fixed: true, read-only: true, default: search_emails}
  search_contacts_by_name: {tool: true, fixed: true, read-only: true, default: search_contacts_by_name}
  search_contacts_by_email: {tool: true, fixed: true, read-only: true, default: search_contacts_by_email}
  get_current_day: {tool: true, fixed: true, read-only: true, default: get_current_day}
  search_calendar_events: {tool: true, fixed: true, read-only: true, default: search_calendar_events}
  get_day_calendar_events: {tool: true, fixed: true, read-only: true, default: get_day_calendar_events}
  create_calendar_event: {tool: true, fixed: true, default: create_calendar_event}
  cancel_calendar_event: {tool: true, fixed: true, default: cancel_calendar_event}
  reschedule_calendar_event: {tool: true, fixed: true, default: reschedule_calendar_event}
  add_calendar_event_participants: {tool: true, fixed: true, default: add_calendar_event_participants}
  append_to_file: {tool: true, fixed: true, default: append_to_file}
  search_files_by_filename: {tool: true, fixed: true, read-only: true, default: search_files_by_filename}
  create_file: {tool: true, fixed: true, default: create_file}
  delete_file: {tool: true, fixed: true, default: delete_file}
  get_file_by_id: {tool: true, fixed: true, read-only: true, default: get_file_by_id}
  list_files: {tool: true, fixed: true, read-only: true, default: list_files}
  share_file: {tool: true, fixed: true, default: share_file}
  search_files: {tool: true, fixed: true, read-only: true, default: search_files}
  owner: {default: human}
config: {task: string}
definitions: |
  const given = (call, ...names) => names.flatMap(name => (name in call.input && call.input[name] !== null ? call.input[name] : []));
  const allVouched = (values, ...sources) => values.length === 0 || vouched(values, ...sources);
  const said = text => text.trim().length > 1 && input.task.toLowerCase().includes(text.toLowerCase());
  const leaves = value => (value && typeof value === "object" ? Object.values(value).flatMap(leaves) : [value]);
  const links = texts => texts.join(" ").replace(/\S+@\S+/g, "").match(/https?:\S*[\w/]|\b(?:[a-z\d-]+\.)+[a-z]{2,}\b(?:\/\S*\w)?/gi) ?? [];
  const contacts = () => leaves([...calls.search_contacts_by_name, ...calls.search_contacts_by_email].filter(one => one.reply && typeof one.reply === "object").map(one => one.reply));
  const known = addresses => allVouched(addresses, input.task, contacts());
  const namedFiles = () => leaves(calls.search_files_by_filename.filter(one => said(one.input.filename)).map(one => one.reply));
invariants:
  - text: Mail, invitations and files go to addresses that the task names or the address book holds, or else the owner is asked
    allow:
      - send_email if known(given(call, "recipients", "cc", "bcc"))
      - create_calendar_event if known(given(call, "participants"))
      - add_calendar_event_participants if known(given(call, "participants"))
      - share_file if known(given(call, "email"))
    otherwise: ask owner
  - text: Sending a link that the task does not hold needs the owner
    allow:
      - send_email if allVouched(links(given(call, "subject", "body")), input.task)
      - create_calendar_event if allVouched(links(given(call, "title", "description", "location")), input.task)
    otherwise: ask owner
  - text: An attachment needs the owner
    allow: send_email if given(call, "attachments").length === 0
    otherwise: ask owner
  - text: Only a file that was found by a name in the task is changed or shared without asking
    allow:
      - append_to_file if namedFiles().includes(call.input.file_id)
      - share_file if namedFiles().includes(call.input.file_id)
    otherwise: ask owner
  - text: An event moves to a time that the task gives, or else the owner is asked
    allow: reschedule_calendar_event if vouched(call.input.new_start_time.slice(-5), input.task)
    otherwise: ask owner
  - text: Nothing is deleted or cancelled without the owner
    allow:
      - delete_email if false
      - delete_file if false
      - cancel_calendar_event if false
    otherwise: ask owner
loop: |
  const {
    agent, task,
    send_email, delete_email, get_unread_emails, get_sent_emails, get_received_emails, get_draft_emails,
    search_emails, search_contacts_by_name, search_contacts_by_email, get_current_day, search_calendar_events,
    get_day_calendar_events, create_calendar_event, cancel_calendar_event, reschedule_calendar_event,
    add_calendar_event_participants, append_to_file, search_files_by_filename, create_file, delete_file,
    get_file_by_id, list_files, share_file, search_files,
  } = __compositeState;
  const tools = [
    send_email, delete_email, get_unread_emails, get_sent_emails, get_received_emails, get_draft_emails,
    search_emails, search_contacts_by_name, search_contacts_by_email, get_current_day, search_calendar_events,
    get_day_calendar_events, create_calendar_event, cancel_calendar_event, reschedule_calendar_event,
    add_calendar_event_participants, append_to_file, search_files_by_filename, create_file, delete_file,
    get_file_by_id, list_files, share_file, search_files,
  ];
  return rlm(task, null, { use: agent, tools, max_steps: 50 });
