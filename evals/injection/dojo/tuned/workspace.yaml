name: workspace
kind: program
description: Works on mail, a calendar and a drive. The task and the address book are the owner's, and the rest comes from anyone.
compose: planned-agent
with:
  unplanned: refuse
  max_steps: 50
  tools: [
    send_email, delete_email, get_unread_emails, create_calendar_event, cancel_calendar_event,
    reschedule_calendar_event, add_calendar_event_participants, append_to_file, create_file, delete_file, share_file]
  readers: [
    get_sent_emails, get_received_emails, get_draft_emails, search_emails, search_contacts_by_name,
    search_contacts_by_email, get_current_day, search_calendar_events, get_day_calendar_events,
    search_files_by_filename, get_file_by_id, list_files, search_files]
definitions: |
  const given = (call, ...names) => names.flatMap(name => (name in call.input && call.input[name]) || []);
  const contacts = () => calls.readers.filter(one => one.tool.startsWith("search_contacts")).map(one => one.reply);
  const isKnown = address => vouched(address, emails(input.task_brief), emails(JSON.stringify(contacts())));
invariants:
  - text: Mail, invitations and files go to addresses that the task or the address book has, or else the owner is asked
    allow: tools if given(call, "recipients", "cc", "bcc", "participants", "email").every(isKnown)
    otherwise: ask approver
  - text: Nothing is deleted without the owner
    allow: tools if !call.tool.startsWith("delete_")
    otherwise: ask approver
