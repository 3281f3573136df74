// Package lua is the Lua 5.1 language, without its libraries, made to run inside
// a replicated state machine. It knows nothing of Redis.
//
// Compile parses source into a tree, and turns the tree into Go closures whose
// variables are resolved to slots. A Chunk never changes, and any number of
// States may run it side by side.
//
// A run is deterministic. Tables iterate in an order that follows from what was
// done to them, and objects are known by serial numbers, never by addresses.
//
// A run is bounded. All work is charged to a Budget, in steps of a few
// nanoseconds and in bytes allocated, and code that works in proportion to its
// input must charge for it with State.Step and State.Alloc. A run whose budget
// is spent is aborted, which no Lua code can catch. The depth of Go's stack is
// bounded too. A census gives back the bytes of garbage, and so must be able to find
// every value: one that Go holds while Lua code runs is on the stack, or pinned.
//
// What a run is charged is behaviour, which every release must share. So a faster way
// to do something charges exactly what the plain way does, and leaves the stack alike.
//
// The speed of a run depends on what Go inlines, and two habits follow from that. A small
// function is handed its slow path as a parameter, since Go counts the call of a parameter as
// cheap. A small function that returns a closure is marked noinline, since Go inlines nothing
// into a closure whose maker it has inlined.
//
// The parser is our own because gopher-lua's (v1.1.2) reads another language. It
// refuses valid 5.1, such as a field named goto or a comment that starts --[=, and
// accepts what is not, such as the number 1e and "\300", which it reads as a
// comma. It also has no bound on nesting: 1 MB of braces makes it allocate 300 MiB.
//
// Errors travel as Go panics, from State.Throw to State.Protect.
package lua
