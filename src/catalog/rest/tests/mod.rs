mod loopback;
mod publish;
mod updates;
