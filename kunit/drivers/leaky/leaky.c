// SPDX-License-Identifier: GPL-2.0
/*
 * The driver of "make demo". Each write to /dev/leaky is a message, and the
 * error path for one that starts with '!' forgets to free its copy.
 */
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

struct message {
	size_t length;
	char text[4000];
};

static noinline struct message *leaky_new_message(size_t length)
{
	struct message *message = kzalloc(sizeof(*message), GFP_KERNEL);

	if (message)
		message->length = min(length, sizeof(message->text));
	return message;
}

static ssize_t leaky_write(struct file *file, const char __user *from,
			   size_t length, loff_t *position)
{
	struct message *message = leaky_new_message(length);
	ssize_t result;

	if (!message)
		return -ENOMEM;
	result = message->length;
	if (copy_from_user(message->text, from, message->length))
		result = -EFAULT;
	else if (message->text[0] == '!')
		return -EBADMSG;	/* The leak. */
	kfree(message);
	return result;
}

static const struct file_operations leaky_fops = {
	.owner = THIS_MODULE,
	.write = leaky_write,
};

static struct miscdevice leaky_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "leaky",
	.fops = &leaky_fops,
};
module_misc_device(leaky_device);

MODULE_DESCRIPTION("A driver that leaks on an error path");
MODULE_LICENSE("GPL");
