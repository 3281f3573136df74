// Package command is the command table and the handlers, a file for each family.
//
// A command is declared once, as a Spec in its family's list. That row drives
// validation, routing, COMMAND, the reference in docs/ and the generated tests.
//
// A handler reads as the command's definition. It knows nothing of Raft, sockets
// or expiry, and it keeps three rules:
//
//   - It checks everything before it changes anything. Call.Fail, and the
//     accessors that parse arguments or expect a type, end the command at once.
//   - It runs on every replica, and again on replay. So its work is bounded by
//     its input and the data that it touches, and it draws only on Call.Random.
//   - Call.Reply is nil on the replicas that answer nobody, so nothing that it
//     changes may depend on that.
package command
