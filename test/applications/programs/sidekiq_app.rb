# Enqueues jobs, and is the application of `sidekiq -r ./sidekiq_app.rb`. See ../README.md.
require 'sidekiq'

$stdout.sync = true
redis = { url: "redis://#{ENV['HOST'] || ENV['MASTER_NAME']}", password: ENV['PASSWORD'] }
if ENV['SENTINELS']
  redis[:sentinels] = ENV['SENTINELS'].split(',').map { |each| each.split(':') }.map { |host, port| { host: host, port: port.to_i } }
end
Sidekiq.configure_client { |config| config.redis = redis }
Sidekiq.configure_server { |config| config.redis = redis }

class Job
  include Sidekiq::Worker
  sidekiq_options queue: ENV['KEY']

  def perform(id)
    $stdout.write("ran #{id}\n")
  end
end

unless Sidekiq.server?
  $stdin.each_line do |line|
    Job.perform_async(line.chomp)
    puts 'ok'
  rescue StandardError => e
    puts "failed #{e.message.lines.first}"
  end
end
