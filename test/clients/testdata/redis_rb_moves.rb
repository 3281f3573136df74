# For each line of input, writes through redis-rb's Sentinel support until that works.
require "redis"

password, *ports = ARGV
sentinels = ports.map { |port| { host: "127.0.0.1", port: Integer(port), password: password } }
master = Redis.new(url: "redis://mymaster", sentinels: sentinels, role: :master, password: password)

$stdout.sync = true
$stdin.each_line do
  begin
    master.set("redis-rb", "here")
  rescue Redis::BaseError => e
    warn e.message
    sleep 0.05
    retry
  end
  puts "served"
end
