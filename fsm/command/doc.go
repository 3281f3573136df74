// Package command says what a command is: a Spec, which is its row in a Table, and a Call,
// which is one run of it. It also has the parsers, errors and limits that handlers share.
//
// The commands themselves are in the packages below this one, a package for each family, and
// fsm/commands.go lists those. A command is declared once, in its family's Rows. Every property
// of it is a field of that row, so no code tests a command's name. The row drives validation,
// routing, users' rights, COMMAND, the reference in docs/ and the generated tests.
//
// A handler reads as the command's definition. It knows nothing of Raft, sockets
// or expiry, and it keeps three rules:
//
//   - It checks everything before it changes anything. Call.Fail, and the
//     accessors that parse arguments or expect a type, end the command at once.
//   - It runs on every replica, and again on replay. So its work is bounded by
//     its input and the data that it touches, and it takes randomness only from the Call.
//   - Call.Reply is nil on the replicas that answer nobody, so nothing that it
//     changes may depend on that.
package command
